# APP_IMAGE=my-armnn-app docker compose -f examples/compose.yaml up
services:
  profiler:
    build: ..
    environment:
      GATORD_PY_TIMELINE: "true"
      GATORD_PY_MAX_SIZE: 1GB
    volumes:
      - captures:/captures

  app:
    image: ${APP_IMAGE:?name the application's image}
    # An abstract socket belongs to a network namespace, so the application joins the profiler's.
    network_mode: service:profiler
    # Arm NN connects once, as it starts, and never again.
    depends_on:
      profiler:
        condition: service_healthy

volumes:
  captures:
