"""Prints the address of Airflow's execution API on a given server: `python -m studpred.local.execution_url SERVER`.

Airflow serves it under the path of its base URL, which a compose file has no way to cut out.
"""

import os
import sys
from urllib.parse import urlsplit

if __name__ == "__main__":
    path = urlsplit(os.environ.get("AIRFLOW__API__BASE_URL", "")).path.rstrip("/")
    print(f"{sys.argv[1]}{path}/execution/")
