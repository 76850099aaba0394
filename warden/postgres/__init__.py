"""Connections and the throwaway server."""
