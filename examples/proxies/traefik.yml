# Traefik on 8080 asks Weir on 3000 about each call, and passes the allowed ones to your service on 8000.
# Put a backend token in place of WEIR_BACKEND_TOKEN in traefik-routes.yml, then: traefik --configFile traefik.yml
global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: 127.0.0.1:8080

providers:
  file:
    filename: traefik-routes.yml
