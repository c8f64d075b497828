# SPDX-License-Identifier: MIT
"""Sphinx's settings, for 'make docs' and the man pages."""

import re
from typing import Any

from docutils import nodes
from sphinx import addnodes

project = "ovpn"
html_title = "ovpn manual"
html_show_copyright = False
html_theme_options = {"page_width": "1100px", "body_max_width": "none"}
highlight_language = "none"
# Two hyphens start an option; they are not a dash.
smartquotes = False

man_pages = [
    ("openvpnd", "openvpnd", "OpenVPN client and server with kernel offload", "", 8),
    ("options", "openvpnd.conf", "the options of openvpnd", "", 5),
    ("ovpnctl", "ovpnctl", "set up, show and configure ovpn tunnels", "", 8),
]


def link_pages(app: Any, doctree: Any) -> None:
    """Make cross-references of links to .rst files, which a repository browser
    can follow too. Sphinx then checks them."""
    for link in list(doctree.findall(nodes.reference)):
        if page := re.fullmatch(r"([\w./-]+)\.rst(#.*)?", link.get("refuri", "")):
            reference = addnodes.pending_xref(
                "",
                nodes.inline("", link.astext()),
                refdoc=app.env.docname,
                refdomain="std",
                reftype="doc",
                reftarget=page[1],
                refexplicit=True,
                refwarn=True,
            )
            link.replace_self(reference)


def list_from_table(table: Any) -> Any:
    heads = [e.astext() for h in table.findall(nodes.thead) for e in h[0]]
    items = nodes.definition_list()
    for row in next(table.findall(nodes.tbody)):
        first, *rest = row.children
        term = nodes.term("", "", *(part for p in first for part in p.children))
        definition = nodes.definition()
        for column, cell in enumerate(rest, 1):
            if heads and len(rest) > 1 and cell.children:
                cell[0].insert(0, nodes.Text(f"{heads[column]}: "))
            definition += cell.children
        items += nodes.definition_list_item("", term, definition)
    return items


def suit_man_pages(app: Any, doctree: Any) -> None:
    """Tables do not fit a terminal, and text under NAME would confuse whatis."""
    if app.builder.name != "man":
        return
    for table in list(doctree.findall(nodes.table)):
        table.replace_self(list_from_table(table))
    page = doctree.next_node(nodes.section)
    opening = [n for n in page.children[1:] if not isinstance(n, nodes.section)]
    if opening:
        page.children[1 : 1 + len(opening)] = []
        page.insert(1, nodes.section("", nodes.title("", "Description"), *opening))

    others = [f"{p[1]}({p[4]})" for p in man_pages if p[0] != app.env.docname]
    text = f"{', '.join(others)}, and the rest of the manual, which Debian's package"
    text += " puts in /usr/share/doc/openvpnd/."
    page += nodes.section("", nodes.title("", "See also"), nodes.paragraph("", text))


def setup(app: Any) -> None:
    app.connect("doctree-read", suit_man_pages)
    app.connect("doctree-read", link_pages)
