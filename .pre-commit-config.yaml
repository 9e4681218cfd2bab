# The hooks use the pinned tools in .venv, which `make install` sets up.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format --force-exclude
        language: system
        types_or: [python, jupyter]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy lib
        language: system
        files: ^(lib/|pyproject\.toml$)
        pass_filenames: false
      - id: import-rules
        name: import rules
        entry: .venv/bin/lint-imports
        language: system
        files: ^(lib/|pyproject\.toml$)
        pass_filenames: false
      - id: pairs
        name: notebooks match their scripts
        entry: .venv/bin/pytest --quiet tests/book/test_notebooks.py
        language: system
        files: ^(notebooks/|_toc\.yml$)
        pass_filenames: false
