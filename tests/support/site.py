"""A signed-in visitor to a real server, without a browser."""

import re

import requests

from runner.formats.package import to_zip


class Visitor:
    def __init__(self, link):
        self.session = requests.Session()
        self.home = self.session.get(link).url

    def post(self, url, files=None, **fields):
        hidden = re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', self.session.get(url).text)
        response = self.session.post(url, dict(hidden) | fields, files=files)
        assert response.ok, response.text
        return response

    def upload(self, tasks):
        files = {f"{t.name}/{path}": file for t in tasks for path, file in t.files.items()}
        self.post(self.home + "tasks/upload/", {"file": ("t.zip", to_zip(files))}, suite="s")

    def launch(self, tasks, config):
        self.upload(tasks)
        text = f"tasks_dir: s\n{config}"
        self.post(self.post(self.home + "configs/new/", name="c", text=text, launch="").url)
