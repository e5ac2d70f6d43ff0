//! `configurator reloader` against the real API server.
