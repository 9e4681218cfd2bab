format: jb-book
root: book/index
parts:
  - caption: Probing a world model
    chapters:
      - file: notebooks/01_first_probe
  - caption: Reference
    chapters:
      - file: book/claims
      - file: book/bibliography
