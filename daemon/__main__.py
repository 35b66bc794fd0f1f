"""`python -m sayso.daemon`: the daemon alone, set up by SAYSO_CONFIG and the other SAYSO_* variables."""

import sys

from sayso.daemon.serve import serve
from sayso.daemon.settings import load_settings
from sayso.dsp.refusal import Refusal

try:
    serve(load_settings())
except (Refusal, OSError) as error:
    print(error, file=sys.stderr)
    sys.exit(2)
