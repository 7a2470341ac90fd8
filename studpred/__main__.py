"""`python -m studpred` is the same as `studpred`."""

from studpred.cli import main

main()
