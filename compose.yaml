services:
  mynah:
    build: .
    env_file: .env
    environment:
      # Overrides .env, whose path is meant for the host and would miss the volume.
      DATABASE_PATH: /data/mynah.db
    volumes:
      - data:/data
    restart: unless-stopped
    init: true
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp]
    logging:
      driver: local

volumes:
  data:
