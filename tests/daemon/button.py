"""A hold-to-run button, as a page works it."""

import http.client
import json
import time
from contextlib import closing

from tests.daemon.harness import until

RENEWAL_PERIOD = 0.05  # s


class Button:
    """It sends each request with the stamp of the last answer."""

    def __init__(self, daemon):
        self._daemon, self.stamp, self.job = daemon, None, None

    def request(self, method, path, body=None, stamp=None, headers=None):
        """Return the status and the answer."""
        headers = {"Content-Type": "application/json", "Motiond-Stamp": stamp or self.stamp or ""} | (headers or {})
        with closing(http.client.HTTPConnection("127.0.0.1", self._daemon.child.client.port, timeout=30)) as link:
            link.request(method, path, body and json.dumps(body), headers)
            response = link.getresponse()
            self.stamp = response.getheader("Motiond-Stamp")
            return response.status, json.load(response)

    def fresh_stamp(self):
        self.request("GET", "/status")
        return self.stamp

    def try_press(self, **order):
        return self.request("POST", "/manual", order, self.fresh_stamp())

    def press(self, **order):
        status, self.job = self.try_press(**order)
        assert status == 202, self.job
        return self

    def jog(self, axis, along="joints", direction=1, override=None, **keys):
        return self.press(jog={"axis": axis, "along": along, "direction": direction, **keys}, override=override)

    def renew(self, stamp=None):
        _, self.job = self.request("POST", f"/manual/{self.job['id']}/renew", stamp=stamp)
        return self.job

    def hold_until(self, condition):
        def is_met():
            time.sleep(RENEWAL_PERIOD)
            assert self.renew()["outcome"] is None or condition(), self.job
            return condition()

        until(is_met, 60)
        return self

    def hold_to_the_end(self):
        return self.hold_until(lambda: self.job["outcome"]).job

    def release(self):
        """Return the job's record, once it has ended."""
        assert self.request("POST", "/manual/release")[0] == 200
        return self.ended()

    def ended(self):
        return self._daemon.wait(self.job["id"])
