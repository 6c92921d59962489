site_name: chemlab_gym
use_directory_urls: false # so that the site opens from a folder
strict: true
hooks: [docs/site_hooks.py] # they also make the menu
exclude_docs: |
  /*.py
  __pycache__/

theme:
  name: readthedocs
  highlightjs: false # it would be fetched from another site

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/site_hooks.py:FieldComments]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
