"""Reading a page, and sending its form back as a browser would."""

import html
import re
from html.parser import HTMLParser


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.content.decode())).split())


def _as_sent(text):
    return re.sub("\r\n?|\n", "\r\n", text)


class _Fields(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self.select, self.textarea = {}, None, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "input" and given.get("type") in ("checkbox", "radio"):
            if "checked" in given:
                self.values.setdefault(given["name"], []).append(_as_sent(given.get("value", "on")))
        elif tag == "input":
            self.values[given["name"]] = re.sub("[\r\n]", "", given.get("value", ""))
        elif tag == "select":
            self.select = given["name"]
        elif tag == "option" and ("selected" in given or self.select not in self.values):
            self.values[self.select] = _as_sent(given["value"])
        elif tag == "textarea":
            self.textarea = given["name"]

    def handle_data(self, data):
        if self.textarea:
            self.values[self.textarea], self.textarea = _as_sent(data.removeprefix("\n")), None


def fields_of(client, url):
    parser = _Fields()
    parser.feed(client.get(url).content.decode())
    return parser.values


def submit(client, url, changes=()):
    return client.post(url, fields_of(client, url) | dict(changes))
