from .page import stored_page as stored_page
