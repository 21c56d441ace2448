from .literals import parse_moment as parse_moment
