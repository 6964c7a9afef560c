# APP_IMAGE=my-armnn-app docker compose -f examples/compose.yaml up
services:
  # An abstract socket belongs to a network namespace. This keeps one for the other two, so that either can restart.
  # Publish the application's ports here.
  network:
    build: ..
    entrypoint: [sleep, infinity]
    init: true
    healthcheck:
      disable: true

  profiler:
    build: ..
    network_mode: service:network
    environment:
      GATORD_PY_TIMELINE: "true"
      GATORD_PY_MAX_SIZE: 1GB
    volumes:
      - captures:/captures

  # Copies the preloaded library to where the application can see it, and ends.
  library:
    build: ..
    user: root
    entrypoint: [sh, -c, 'cp "$$(gatord-py preload)" /library/preload.so']
    volumes:
      - library:/library

  app:
    image: ${APP_IMAGE:?name the application's image}
    environment:
      LD_PRELOAD: /library/preload.so
    volumes:
      - library:/library:ro
    network_mode: service:network
    # So that the first inferences are recorded too.
    depends_on:
      profiler:
        condition: service_healthy
      library:
        condition: service_completed_successfully

volumes:
  captures:
  library:
