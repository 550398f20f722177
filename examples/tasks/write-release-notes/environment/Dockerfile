FROM debian:bookworm-slim
RUN command -v python3 || (apt-get update && apt-get install -y python3)
WORKDIR /app
COPY app/ /app/
