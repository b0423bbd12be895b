# The releases that people get today, whatever the pins say, and fuzz cases that CI has not seen.
name: Unpinned

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  unpinned:
    strategy:
      fail-fast: false
      matrix:
        targets: [test fuzz, test-newest]
    runs-on: ubuntu-latest
    container: python:3.13-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: >-
          make ${{ matrix.targets }} PINS= NEWEST_PINS=
          FUZZ="--seconds 600 --seed ${{ github.run_number }}"
          NEWEST_FUZZ="--seconds 600 --seed ${{ github.run_number }}"
