"""`python -m dashboard.sandbox` fetches the control plane's programs ahead of their first use."""

import sys

from dashboard.sandbox import SandboxError, kubernetes_programs

try:
    print(f"The control plane's programs are in {kubernetes_programs()['kube-apiserver'].parent}")
except SandboxError as error:
    sys.exit(str(error))
except KeyboardInterrupt:
    sys.exit(130)
