title: Did it learn the physics?
author: The phyip contributors
copyright: "2026"
only_build_toc_files: true

# papermill has executed the notebooks before they are rendered.
execute:
  execute_notebooks: "off"
  stderr_output: remove

bibtex_bibfiles:
  - book/references.bib

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

launch_buttons:
  binderhub_url: ""
  colab_url: ""

html:
  home_page_in_navbar: true

sphinx:
  extra_extensions: [sphinx.ext.autodoc, sphinx.ext.napoleon, phyip.book.markup, phyip.book.glossary]
  recursive_update: true
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    bibtex_reference_style: author_year
    default_role: code # a docstring's `"auto"` keeps its straight quotes
    html_context: { default_mode: light } # without scripts; phyip.js follows the device
    html_css_files: [phyip.css]
    html_js_files: [phyip.js]
    html_static_path: [book/_static]
    html_theme_options: { navbar_persistent: [] } # the sidebar has the search box
    math_numfig: false # an equation keeps the number in its \tag
    myst_heading_anchors: 4
    napoleon_use_ivar: true
    nb_merge_streams: true
    nb_render_markdown_format: myst
    strip_signature_backslash: true # with it, napoleon keeps the underscore of `coef_`
