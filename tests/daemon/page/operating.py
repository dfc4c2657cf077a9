"""Someone at the live page, with a touch screen."""

from contextlib import contextmanager

from playwright.sync_api import expect

from tests.daemon.harness import until

PANEL, PHONE = {"width": 1024, "height": 600}, {"width": 360, "height": 700}
SCREENS = ("Status", "Jog", "Points", "Calibrate", "Programs", "Jobs", "Events", "PLC")
PATIENCE = 30_000  # ms
TRAIL, PLANNED, PREVIEW, HIT = (224, 123, 0), (29, 78, 216), (13, 148, 136), (209, 26, 26)

expect.set_options(timeout=PATIENCE)

_INKED = """(canvas, [ink, within]) => {
  const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d"), found = [];
  copy.drawImage(canvas, 0, 0);
  const { data, width } = copy.getImageData(0, 0, canvas.width, canvas.height);
  for (let at = 0; at < data.length; at += 4) {
    if (data[at + 3] > 100 && ink.every((value, k) => Math.abs(data[at + k] - value) <= within))
      found.push([(at / 4) % width, Math.floor(at / 4 / width)]);
  }
  return found;
}"""

# A number takes one line, inside its own box; nothing needs a sideways scroll; and a finger can hit each button.
_LAYOUT_FLAWS = """() => {
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());
  const name = (node) => `${node.id || node.tagName} ${node.textContent.slice(0, 30)}`;
  const lines = (node) => node.getBoundingClientRect().height / parseFloat(getComputedStyle(node).lineHeight);
  const spills = (node) => node.scrollWidth > node.clientWidth + 1;
  const flawed = (flaw, selector, test) => shown(selector).filter(test).map((node) => `${flaw}: ${name(node)}`);
  return [
    ...flawed("unreadable", ".numbers dd, .axis output", (node) => spills(node) || lines(node) > 1.5),
    ...flawed("too wide", "html, body, main, #screens, #notices, #tabs, li, .row, header button", spills),
    ...flawed("cut off", "#legend", (node) => node.scrollHeight > node.clientHeight),
    ...flawed("cut off", "#motion-hint", spills),
    ...flawed("too small", "button, select, #tabs a", (node) => Math.min(node.offsetWidth, node.offsetHeight) < 40),
  ];
}"""


class Operator:
    def __init__(self, browser, address, size):
        self.context = browser.new_context(viewport=size, has_touch=True, ignore_https_errors=True)
        self.context.set_default_timeout(PATIENCE)
        self.trouble = trouble = []
        self.context.on("weberror", lambda error: trouble.append(error.error))
        self.context.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        self.context.on("console", lambda message: "Content Security" in message.text and trouble.append(message.text))
        self.page = self.context.new_page()
        self.page.goto(address)
        self._devtools = self.context.new_cdp_session(self.page)
        self.state, self.notices, self.labels = (self[name] for name in ("#state", "#notices", "#labels"))

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def open(self, screen):
        self.page.get_by_role("link", name=screen, exact=True).click()
        expect(self[f"#{screen.lower()}-screen"]).to_be_visible()

    def log_in(self, token):
        self["#token"].fill(token)
        self.page.keyboard.press("Enter")

    def unlock(self, speed="100"):
        self["#override"].select_option(speed)
        self["#unlock"].check()

    def touch(self, event, *points):
        self._devtools.send("Input.dispatchTouchEvent", {"type": event, "touchPoints": list(points)})

    def middle_of(self, locator):
        locator.scroll_into_view_if_needed()
        box = locator.bounding_box()
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    @contextmanager
    def holding(self, name):
        """A finger on that button."""
        self.touch("touchStart", place := self.middle_of(self.button(name)))
        yield place
        self.touch("touchEnd")

    def inked(self, ink, within=12, canvas="#robot"):
        """The pixels of that colour."""
        return self[canvas].first.evaluate(_INKED, [ink, within])

    def wait_for_ink(self, ink, wanted):
        until(lambda: self.page.wait_for_timeout(100) or wanted(len(self.inked(ink))))

    def layout_flaws(self):
        return self.page.evaluate(_LAYOUT_FLAWS)
