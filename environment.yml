# Everything that strata needs to be built, run and tested, for a system whose own packages cannot
# serve. ./dev makes this environment by itself; docs/installing.md says when.
name: strata
channels:
  - conda-forge
dependencies:
  # Tools
  - binutils
  - cmake >=4.4
  - gxx >=16
  - make
  - ninja
  - pkg-config
  # Libraries
  - armadillo
  - cereal
  - eigen
  - fmt
  - gudhi
  - libboost-devel
  - libhwy
  - libutf8proc
  - libzip
  - nlohmann_json
  - openblas * pthreads*
  - tomlplusplus
  - xxhash
  - zlib
  # Reports
  - fontconfig
  - fonts-conda-forge
  - gnuplot
  - vega-cli 5.*
  # Tests
  - jsonschema
  - numpy
  - poppler
  - selenium
