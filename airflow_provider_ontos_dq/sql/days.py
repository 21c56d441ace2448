from .text_values import parse_day as parse_day
