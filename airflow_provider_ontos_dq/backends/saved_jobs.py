from .job_settings import check_users_job as check_users_job
