"""Sales forecasts."""

from kg_services.forecasting.forecast import Analogue as Analogue
from kg_services.forecasting.forecast import Driver as Driver
from kg_services.forecasting.forecast import Forecast as Forecast
from kg_services.forecasting.forecast import ForecastAccuracy as ForecastAccuracy
from kg_services.forecasting.forecast import SiteForecast as SiteForecast
from kg_services.forecasting.forecast import StorePerformance as StorePerformance
from kg_services.forecasting.forecast import forecast as forecast
