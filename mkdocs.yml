site_name: leafzoo
site_description: Name the crop, disease, pest or weed in a photo.
theme:
  name: readthedocs
  highlightjs: false
extra_css: [tables.css]
nav:
  - index.md
  - Use:
      - predict.md
      - zoo.md
      - train.md
      - evaluate.md
      - trust.md
      - reports.md
      - imbalance.md
      - own-loop.md
      - compare.md
      - export.md
      - many-gpus.md
      - publish.md
  - Data:
      - own-data.md
      - photos.md
      - datasets.md
      - splits.md
      - audit.md
  - Studies:
      - studies/ccmt.md
      - studies/plantvillage.md
      - studies/tomato.md
      - studies/deepweeds.md
  - Reference:
      - models.md
      - checkpoints.md
      - speed.md
      - api.md
      - contributing.md
markdown_extensions:
  - tables
  - toc:
      permalink: false
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            members_order: source
