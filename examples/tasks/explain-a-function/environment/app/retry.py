def retry_delays(attempts, base=1, cap=60):
    """Return one delay in seconds for each attempt."""
    delays = []
    for failures in range(1, attempts):
        delays.append(min(cap, base << (failures - 1)))
    return delays
