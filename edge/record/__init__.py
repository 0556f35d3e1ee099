"""What the logs say was sprayed: figures, rows, maps, the report and the exports."""
