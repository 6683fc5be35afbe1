# What `./dev python` and `./dev lint` build, test and check the Python package with.
name: strata-python
channels:
  - conda-forge
dependencies:
  - python >=3.13
  - pip
  - nanobind >=2.12
  - scikit-build-core >=1.1
  - numpy >=2
  - pandas
  - pytorch >=2.14 cpu*
  - ipykernel
  - nbclient
  - pytest
  - mypy
  - pandas-stubs
  - ruff
