"""Sphinx's settings for the manual."""

project = "gradsmith"
extensions = ["myst_parser", "sphinx_copybutton"]

# Links to a heading use the same anchors as in a repository browser.
myst_heading_anchors = 4
# The generated reference uses definition lists. The pages under docs/ are plain Markdown.
myst_enable_extensions = ["deflist"]
smartquotes = False
highlight_language = "text"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
html_show_sphinx = False
html_domain_indices = False
# An excerpt under a search result needs a request, which browsers refuse for a file:// page.
html_show_search_summary = False

# The copy button leaves out prompts and output.
copybutton_prompt_text = r">>> |\.\.\. |\$ "
copybutton_prompt_is_regexp = True
