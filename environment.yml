# ./run builds this environment. With conda: conda env create -f environment.yml
name: mlagents-rcgvf
channels:
  - conda-forge
dependencies:
  - python=3.10.12 # the newest that mlagents 1.1.0 accepts
  - pytorch-cpu=2.10 # later builds need a newer Python or numpy
  - numpy=1.23.5 # the only one that mlagents 1.1.0 accepts
  - setuptools<80.9 # mlagents 1.1.0 imports pkg_resources: 80.9 warns of it, 82 lacks it
  - pip
  - pip:
      - --prefer-binary # On Apple silicon, the newest grpcio that fits has no wheel.
      - -e .[minigrid,dev]
      # Conda brings these too, but its builds for Python 3.10 are behind. Left behind: mpmath and
      # pybind11, which pytorch caps.
      - filelock
      - fsspec
      - gmpy2
      - markupsafe
      - networkx
      - packaging
      - pip
