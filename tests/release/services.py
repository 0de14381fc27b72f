"""Zenodo and GWOSC on loopback.

Zenodo's records are as gwcat's fetch.py reads them. GWOSC's routes and keys are those that the
gwosc client 0.8.3 asks for, and the parameters are as in a saved answer for GWTC-5.0.
"""

import functools
import hashlib
import json
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from bilby_memory_hier.population.injections.observing_runs import RUNS

PAGE_SIZE = 20
PARAMETERS = ("far", "mass_1_source", "mass_2_source", "redshift")


@functools.cache
def md5(path):
    return hashlib.md5(path.read_bytes()).hexdigest()


class Services(ThreadingHTTPServer):
    """``faults`` maps a part of an address to what its next requests get in place of an answer.

    That is a status, a status and its Retry-After, "cut", "corrupt", or a function to call first.
    """

    def __init__(self, events=(), records=(), event_strain=(), run_strain=()):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.events = list(events)
        self.records = {number: dict(files) for number, files in dict(records).items()}
        self.event_strain, self.run_strain = list(event_strain), list(run_strain)
        self.requests, self.faults = [], defaultdict(list)
        self.link, self.versions = "self", {1, 2}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that was killed has hung up."""

    def asked(self, text):
        return [request for request in self.requests if text in unquote(request)]

    def answer(self, route, query):
        """JSON, bytes, or None for what is not there."""
        if found := re.fullmatch(r"/api/records/(\d+)(?:/files/(.+)/content)?", route):
            files = self.records.get(int(found[1]))
            if files is None or found[2]:
                return files and files[found[2]].read_bytes()
            entries = [self.zenodo_entry(route, key, path) for key, path in files.items()]
            return {"id": int(found[1]), "files": entries}
        if route.endswith(".hdf5"):
            files = {path.name: path for path in (*self.event_strain, *self.run_strain)}
            return files[route.rpartition("/")[2]].read_bytes()
        if re.fullmatch(r"/archive/md5/\w+/strain-hdf.txt", route):
            return "".join(f"{md5(p)}  H1/1370/{p.name}\n" for p in self.run_strain).encode()
        if route.startswith("/api/v2/") and 2 in self.versions:
            return self.version_2(route.removeprefix("/api/v2/"), query)
        if route == "/eventapi/jsonfull/allevents/" and 1 in self.versions:
            return {"events": {short_name(event): version_1(event) for event in self.events}}
        return None

    def zenodo_entry(self, route, key, path):
        described = f"{self.url}{route}/files/{quote(key, safe='')}"
        links = {"self": described, self.link: f"{described}/content"}
        size = path.stat().st_size
        return {"key": key, "size": size, "checksum": f"md5:{md5(path)}", "links": links}

    def version_2(self, route, query):
        if route == "event-versions":
            low, high = float(query.get("min-gps-time", 0)), float(query.get("max-gps-time", 9e9))
            inline = query.get("include-default-parameters") == "true"
            rows = [version_2(each, inline) for each in self.events if low <= each["gps"] <= high]
        elif route == "runs":
            rows = [
                {"name": name, "gps_start": start, "gps_end": end, "detectors": ["H1", "L1"]}
                for name, (start, end) in RUNS.items()
            ]
        elif found := re.fullmatch(r"runs/(\w+)/strain-files", route):
            folder = f"{self.url}/archive/data/{found[1]}_4KHZ_R1/1370"
            files = strain_files(self.run_strain, query, int(query["start"]), int(query["stop"]))
            rows = [{**row, "hdf5_url": f"{folder}/{name}"} for name, row in files]
        elif found := re.fullmatch(r"event-versions/([^/]+)(/strain-files)?", route):
            event = next(each for each in self.events if short_name(each) == found[1])
            if not found[2]:
                run = next(name for name, span in RUNS.items() if span[1] > event["gps"])
                return {**version_2(event, False), "run": run}
            folder = f"{self.url}/eventapi/json/{event['catalog']}/{event['name']}/v1"
            files = strain_files(self.event_strain, query, event["gps"], event["gps"])
            rows = [{**row, "download_url": f"{folder}/{name}"} for name, row in files]
        else:
            return None
        page, pages = int(query.get("page", 1)), max(1, -(-len(rows) // PAGE_SIZE))
        following = f"{self.url}/api/v2/{route}?{urlencode(query | {'page': page + 1})}"
        return {
            "next": following if page < pages else None,
            "results_count": len(rows),
            "num_pages": pages,
            "page_number": page,
            "results": rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        }


def short_name(event):
    return f"{event['name']}-v{event['version']}"


def version_1(event):
    named = {"commonName": event["name"], "catalog.shortName": event["catalog"]}
    values = {key: event.get(key) for key in (*PARAMETERS, "mass_2_source_lower", "version")}
    return {**named, "GPS": event["gps"], **values}


def version_2(event, inline):
    row = {key: event[key] for key in ("name", "gps", "version", "catalog")}
    row |= {"shortName": short_name(event), "detectors": ["H1", "L1"]}
    parameters = [
        {"name": name, "best": event[name], "lower_error": event.get(f"{name}_lower")}
        for name in PARAMETERS
        if event.get(name) is not None
    ]
    return row | ({"default_parameters": parameters} if inline else {})


def strain_files(paths, query, first, last):
    for path in paths if query["sample-rate"] == "4" else ():
        start, length = map(int, path.stem.split("-")[2:])
        if path.name[2:4] == query["detector"] and start <= last and first < start + length:
            row = {"gps_start": start, "duration": length, "detector": query["detector"]}
            yield path.name, row | {"sample_rate_kHz": 4}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        address = urlsplit(self.path)
        route = unquote(address.path)
        waiting = (faults for text, faults in self.server.faults.items() if re.search(text, route))
        fault = next((faults.pop(0) for faults in waiting if faults), None)
        body = self.server.answer(route, dict(parse_qsl(address.query)))
        status, wait = fault if isinstance(fault, tuple) else (fault, None)
        if body is None or isinstance(status, int):
            return self.send(status or 404, b'{"message": "no"}', wait)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        if fault == "corrupt":
            body = body[:-1] + bytes([body[-1] ^ 1])
        self.send(200, body, sent=len(body) // 2 if fault == "cut" or callable(fault) else None)
        if callable(fault):
            fault()

    def send(self, status, body, wait=None, sent=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if wait is not None:
            self.send_header("Retry-After", str(wait))
        self.end_headers()
        self.wfile.write(body[:sent])

    def log_message(self, *_):
        pass
