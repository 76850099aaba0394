from functools import lru_cache

from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="APP_")
    model: str = "old"


settings = Settings()


@lru_cache
def get_settings():
    return Settings()
