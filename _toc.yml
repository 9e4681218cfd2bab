format: jb-book
root: book/index
parts:
  - caption: A good score is not a law
    numbered: 1
    chapters:
      - file: notebooks/01_first_probe
      - file: notebooks/02_solar_system
      - file: notebooks/03_probe_bound
      - file: notebooks/04_audit_your_model
  - caption: Does fine-tuning erase physics?
    numbered: 1
    chapters:
      - file: notebooks/05_observer_effect
      - file: notebooks/06_the_law
      - file: notebooks/07_what_the_collapse_means
  - caption: Can a law be built in?
    numbered: 1
    chapters:
      - file: notebooks/08_plant
      - file: notebooks/09_built_in_law
      - file: notebooks/10_what_the_prior_buys
  - caption: Do probes work on fluids?
    numbered: 1
    chapters:
      - file: notebooks/11_three_flows
      - file: notebooks/12_probing_fluids
  - caption: Which models learn the law?
    numbered: 1
    chapters:
      - file: notebooks/13_when_is_a_law_learned
      - file: notebooks/14_pretrained_models
      - file: notebooks/15_which_gas
  - caption: Test your own model
    chapters:
      - file: book/checklist
      - file: book/guide/examine
      - file: book/guide/audit
      - file: book/guide/ladder
      - file: book/guide/models
      - file: book/guide/probes
      - file: book/guide/adaptation
      - file: book/guide/formulas
      - file: book/guide/audited
  - caption: How good are the tools?
    chapters:
      - file: book/guide/calibration
      - file: book/guide/formula_benchmark
      - file: book/guide/speed
  - caption: Rerun and extend the book
    chapters:
      - file: book/guide/running
      - file: book/guide/experiments
      - file: book/guide/orbits
      - file: book/guide/sizes
      - file: book/guide/plant
      - file: book/guide/fluids
      - file: book/guide/scale
      - file: book/contributing
  - caption: Reference
    chapters:
      - file: book/claims
      - file: book/papers
      - file: book/departures
      - file: book/glossary
      - file: book/api
      - file: book/status
      - file: book/bibliography
