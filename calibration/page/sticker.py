"""The QR codes to stick on the machine."""

from pathlib import Path

import jinja2
import segno
from segno.helpers import make_wifi


def sticker_page(link: str, wifi: tuple[str, str] | None) -> str:
    """`wifi` is a network's name and password."""
    codes = [("Open the page", segno.make(link, error="q"), link)]
    if wifi:
        codes.insert(0, ("Join the Wi-Fi", make_wifi(*wifi, security="WPA"), f"{wifi[0]}, password {wifi[1]}"))
    template = jinja2.Template(Path(__file__).with_name("sticker.html").read_text("utf-8"), autoescape=True)
    page: str = template.render(codes=[(task, code.svg_data_uri(light="#fff"), text) for task, code, text in codes])
    return page
