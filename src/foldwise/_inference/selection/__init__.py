"""Choosing among candidates: who could be the best, and how good is the winner really?"""
