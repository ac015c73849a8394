from cxrflow.cli import main

raise SystemExit(main())
