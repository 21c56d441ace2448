from .users_text import blanked as blanked
