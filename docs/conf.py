"""Sphinx's settings. To build the manual: python -m sphinx -W -q docs build/html"""

import sys
from pathlib import Path

# Document this checkout, and not another installed copy.
sys.path.insert(0, str(Path(__file__).parents[1]))

from bilby_memory_hier import __version__

project = "bilby_memory_hier"
author = "The bilby_memory_hier developers"
release = __version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = False

# Headings get GitHub's anchors, so one link works both there and here.
myst_heading_anchors = 3
# Options such as --label keep both hyphens.
smartquotes = False

default_role = "py:obj"
add_module_names = True
toc_object_entries_show_parents = "hide"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
napoleon_google_docstring = False
# Attributes are listed with their class, so one that is also a property is not there twice.
napoleon_use_ivar = True


def link_public_name(app, environment, node, text):
    """Let a docstring in any module link to a top-level name, such as `fit_memory`."""
    if node["refdomain"] != "py":
        return None
    target = f"{project}.{node['reftarget']}"
    return environment.domains["py"].resolve_xref(
        environment, node["refdoc"], app.builder, node["reftype"], target, node, text
    )


def setup(app):
    app.connect("missing-reference", link_public_name)
