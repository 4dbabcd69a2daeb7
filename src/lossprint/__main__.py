"""`python -m lossprint`."""

from lossprint.cli.main import main

main()
