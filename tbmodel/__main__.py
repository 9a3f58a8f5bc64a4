"""Entry point of `python -m tbmodel`."""

from tbmodel.cli.main import main

raise SystemExit(main())
