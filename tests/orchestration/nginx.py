"""A real nginx with TLS on loopback, with the `location` that docs/deployment.md gives."""

import os
import re
import shutil
from pathlib import Path

from tests.orchestration.processes import Service

GUIDE = Path(__file__).parents[2] / "docs" / "deployment.md"
TEMPORARY_PATHS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def start_nginx(folder, port, airflow_port, certificate):
    folder = folder / "nginx"
    folder.mkdir()
    location = re.search(r"```nginx\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1]
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; error_log stderr;
        events {{}}
        http {{
            access_log off;
            {" ".join(f"{kind}_temp_path temporary;" for kind in TEMPORARY_PATHS)}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate "{certificate}"; ssl_certificate_key "{certificate}";
                {location.replace(":8080", f":{airflow_port}")}
            }}
        }}""")
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    return Service(f"{program} -e stderr -p . -c nginx.conf", {}, folder)
