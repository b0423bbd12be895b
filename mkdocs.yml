# For Zensical. `make docs` copies the pages to build/pages as they lie in the repository,
# so that a link works there and on a Git host.
site_name: whytree
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false

theme:
  font: false # web fonts would come from another host
  features: [content.code.copy, navigation.footer, search.highlight]
extra_css: [docs/site.css]

markdown_extensions:
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true

nav:
  - Home: README.md
  - docs/getting-started.md
  - docs/from-shap.md
  - Explain a decision:
      - docs/reasons.md
      - docs/rules.md
      - docs/columns.md
      - docs/counterfactuals.md
      - docs/lionforests.md
      - docs/path-summaries.md
      - docs/plots-and-reports.md
  - Understand a model:
      - docs/effects.md
      - docs/segments.md
      - docs/contributions.md
      - docs/difference.md
      - docs/concept-tree.md
  - Validate it:
      - docs/checks.md
      - docs/proofs.md
  - Worked examples:
      - docs/example-credit.md
      - docs/example-validation.md
      - docs/example-fair-lending.md
      - docs/example-insurance.md
      - docs/example-survival.md
  - Run it in production:
      - docs/production.md
      - docs/whole-tables.md
      - docs/stored-formats.md
      - docs/sql.md
  - Look it up:
      - docs/reference.md
      - docs/command-line.md
      - docs/details.md
      - docs/models.md
      - docs/dummies.md
      - docs/derived-columns.md
      - docs/performance.md
      - docs/evaluation.md
  - The project:
      - CHANGELOG.md
      - CONTRIBUTING.md
      - docs/architecture.md
