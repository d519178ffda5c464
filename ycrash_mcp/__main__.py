import sys

from ycrash_mcp.cli.main import main

sys.exit(main())
