# `make docs` builds this. pages.py gathers the files.
site_name: bayeselm
docs_dir: ../../reports
site_dir: ../../build/site
use_directory_urls: false
hooks: [pages.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, toc.integrate]

markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables, toc]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [../..]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_signature: true
            show_source: false

validation:
  anchors: warn

not_in_nav: |
  /notebooks/
  /reports/

nav:
  - Overview: README.md
  - Start:
      - docs/choosing-a-model.md
      - CHANGELOG.md
  - Tasks:
      - docs/numbers.md
      - docs/rare-events.md
      - docs/trials.md
      - docs/groups-and-time.md
      - docs/diagnostics.md
      - docs/sampling.md
      - docs/active-learning.md
      - docs/large-data.md
      - docs/your-own-pymc-model.md
      - docs/your-own-likelihood-or-kernel.md
  - Reference:
      - docs/api.md
      - reference/bayeselm.md
      - reference/likelihoods-and-kernels.md
      - reference/plots-and-data.md
      - docs/command-line.md
      - docs/files.md
      - docs/model-format.md
  - Background:
      - docs/mathematics.md
      - docs/benchmarks.md
      - docs/papers.md
      - docs/audio.md
      - reports/README.md
      - docs/datasets.md
      - docs/architecture.md
