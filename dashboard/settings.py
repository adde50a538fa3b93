"""Django's settings, derived from `dashboard.config`."""

import sys
from pathlib import Path

from dashboard import config
from dashboard.config import datadir, logs

_config = config.current()
_package = Path(__file__).resolve().parent
# A wheel carries templates, static files and the help page inside the package, a checkout beside it.
ASSETS_DIR = _package if (_package / "templates").is_dir() else _package.parent
_https = _config.url is not None and _config.url.scheme == "https"

DEBUG = _config.debug
DEMO = sys.argv[1:2] == ["demo"]
SECRET_KEY = _config.secret_key or datadir.secret_key(_config.data_dir)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *([_config.url.hostname] if _config.url else [])]

INSTALLED_APPS = [
    # All that this app adds is `runserver`, and importing Twisted would slow every other command.
    *(["daphne"] if "runserver" in sys.argv else []),
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "dashboard",
    "dashboard.access",
    "dashboard.history",
    "dashboard.notify",
    "dashboard.web",
    "greetings",
]
INSTALLED_APPS += [name for name in _config.apps if name not in INSTALLED_APPS]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "dashboard.server.static.StaticMiddleware",
    "dashboard.server.compression.CompressionMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "dashboard.history.audit.accounts.AuditMiddleware",
    "dashboard.web.core.middleware.GateMiddleware",
]

ROOT_URLCONF = "dashboard.urls"
ASGI_APPLICATION = "dashboard.asgi.application"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "OPTIONS": {
            "loaders": [
                (
                    "django.template.loaders.cached.Loader",
                    [
                        "dashboard.web.core.template_loader.Loader",
                        "django.template.loaders.app_directories.Loader",
                    ],
                )
            ],
            "builtins": ["django.templatetags.static", "dashboard.web.core.filters"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

DATABASES = {"default": _config.database}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "access.User"
AUTHENTICATION_BACKENDS = ["dashboard.access.backends.AccountBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "overview"
SIGNIN_LINK_SALT = ""
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"

SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = _config.prefix or "/"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _https
SESSION_COOKIE_AGE = 7 * 24 * 3600
SECURE_SSL_REDIRECT = _https
SECURE_HSTS_SECONDS = 180 * 24 * 3600 if _https else 0
# HSTS for subdomains and the browsers' preload list bind hosts that are not the dashboard's to decide on.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CSRF_TRUSTED_ORIGINS = [_config.url.origin] if _config.url else []
CSRF_FAILURE_VIEW = "dashboard.web.core.errors.csrf_failure"

# A form carries the object as it was opened and as it was typed, percent-encoded.
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 1024 * 1024
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000

STATIC_URL = f"{_config.prefix}/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_ALLOW_ALL_ORIGINS = False

TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = logs.configuration(_config.log_format)
