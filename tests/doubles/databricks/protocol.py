"""What all routes share: errors and paging."""


class ApiError(Exception):
    def __init__(self, status, code, message, headers=None):
        super().__init__(message)
        self.status = status
        self.body = {"error_code": code, "message": message}
        self.headers = headers or {}


def invalid(message):
    return ApiError(400, "INVALID_PARAMETER_VALUE", message)


def is_true(value):
    """Clients send true, "true" and "True"."""
    return str(value).lower() == "true"


def page(field, entries, arguments, size):
    """One page of a listing. As in the real API, an empty list is left out."""
    start = int(arguments.get("page_token") or 0)
    answer = {field: entries[start : start + size]} if entries[start:] else {}
    if entries[start + size :]:
        answer["next_page_token"] = str(start + size)
    return answer
