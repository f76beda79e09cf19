title: N2D3
author: The N2D3 authors
copyright: "2027"
only_build_toc_files: true

# The chapters are stored with their outputs, and `pytest --nbval` checks them.
execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

sphinx:
  extra_extensions: [sphinx-mathjax-offline, sphinx.ext.autodoc, sphinx.ext.napoleon]
  local_extensions:
    chapters: _extensions
    citations: _extensions
    figures: _extensions
    generated: _extensions
  config:
    autodoc_typehints: none
    default_role: code
    html_domain_indices: false
    myst_heading_anchors: 3
    nb_render_markdown_format: myst  # Plain CommonMark has no tables.
    smartquotes_action: q  # Quotation marks alone: the two hyphens of an option are no dash.
    html_theme_options:
      navbar_persistent: []
