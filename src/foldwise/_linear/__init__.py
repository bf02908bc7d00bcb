"""Compiled solvers for penalised fits. Importing one loads numba, so import it where it is used."""
