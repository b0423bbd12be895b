name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run

  # .ci/run does this too where it finds Python 3.13, which the container above lacks.
  newest:
    runs-on: ubuntu-latest
    container: python:3.13-bookworm
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: make test-newest
