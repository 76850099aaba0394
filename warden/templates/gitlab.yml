warden:
  image: python:3.12
  services:
    - name: postgres:17
      alias: postgres
  variables:
    WARDEN_SOURCE: git+https://YOUR-HOST/YOUR-GROUP/warden.git # EDIT: where your copy of Warden is
    POSTGRES_USER: warden
    POSTGRES_PASSWORD: lasts-one-job
    POSTGRES_DB: warden_scratch
    # For destructive plans, list warden_scratch under `scratch` in Warden's config.
    DATABASE_URL: postgresql://warden:lasts-one-job@postgres:5432/warden_scratch
    GOLD_FILE: /tmp/gold.csv # EDIT: the ending names the format
  before_script:
    - apt-get update -qq && apt-get install -qq -y --no-install-recommends postgresql-client
    - pip install --quiet "$WARDEN_SOURCE" # EDIT: add what your plans import
  script:
    - timeout 60 sh -c 'until pg_isready --quiet --dbname="$DATABASE_URL"; do sleep 1; done'
    # Private gold: set GOLD_URL, and GOLD_TOKEN as a masked variable. Plans read env["GOLD_FILE"], and don't see the token.
    - |
      if [ -n "${GOLD_URL:-}" ]; then
        curl --fail --silent --show-error --location --oauth2-bearer "$GOLD_TOKEN" --output "$GOLD_FILE" "$GOLD_URL"
      fi
      unset GOLD_TOKEN
    - warden run --destructive --require-verdict
  after_script:
    - warden report --print html > warden-report.html
    - warden report --print junit > warden-junit.xml
  artifacts:
    when: always
    access: developer # the report names gold rows
    paths: [warden-report.html]
    reports:
      junit: warden-junit.xml
