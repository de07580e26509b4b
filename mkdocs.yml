# Zensical builds the site from this file: make docs
site_name: Hingeline
use_directory_urls: false # so that site/index.html opens without a server
theme:
  features: [content.code.copy, navigation.sections]
nav:
  - Home: index.md
  - Tasks:
      - Text: text.md
      - Embeddings: embeddings.md
      - A table: table.md
      - Many labels: multilabel.md
      - Checking lecture notes: lecture-notes.md
      - Streams: minibatch.md
      - Large data: cluster.md
      - Moving from scikit-learn: migrating.md
  - Reference:
      - Python API: api.md
      - The command: command.md
      - Data files: files.md
      - Tuning: tuning.md
      - Losses: losses.md
      - Plots: plots.md
      - Export: export.md
      - Model files: model-format.md
  - Inside:
      - Architecture: architecture.md
      - The maths: maths.md
      - The solvers: solvers.md
      - Benchmarks: benchmarks.md
markdown_extensions:
  - tables
  - toc: { permalink: true }
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - { name: mermaid, class: mermaid, format: !!python/name:pymdownx.superfences.fence_code_format "" }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            docstring_section_style: list
            filters: ["!^_", "!^(adopt|of|onnx_parser|warm)$"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
