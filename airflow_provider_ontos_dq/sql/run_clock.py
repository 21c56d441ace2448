from .users_text import at_clock as at_clock
