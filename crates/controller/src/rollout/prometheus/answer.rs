//! Reads an answer of the query API, and refuses one that is not whole.

use http::StatusCode;
use serde::{Deserialize, de::IgnoredAny};

use super::PrometheusError;

/// Before version 3, Prometheus put its hints on style among the warnings. They say nothing of the data.
const HINT_PREFIX: &str = "PromQL info:";

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum Response {
    Success {
        data: Data,
        /// How Prometheus, Thanos and Mimir tell of a store that is down, or of samples that they left out.
        warnings: Option<Vec<String>>,
        /// How VictoriaMetrics does.
        #[serde(default, rename = "isPartial")]
        is_partial: bool,
    },
    Error {
        error: String,
    },
}

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Scalar(Sample),
    Vector(Vec<Series>),
    Matrix(IgnoredAny),
    String(IgnoredAny),
}

#[derive(Deserialize)]
struct Series {
    /// A native histogram has none.
    value: Option<Sample>,
}

/// A time and a number, which is text so that it can be `NaN` or `+Inf`.
#[derive(Deserialize)]
struct Sample(IgnoredAny, String);

/// The value of each series. A part of the data can neither pass a step nor fail it: a sum or a ratio may be anything.
pub fn read(status: StatusCode, body: &[u8]) -> Result<Vec<f64>, PrometheusError> {
    match serde_json::from_slice(body) {
        Ok(Response::Error { error }) => Err(PrometheusError::Query(error)),
        _ if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
            Err(PrometheusError::Denied(status))
        }
        _ if status != StatusCode::OK => Err(PrometheusError::Status(status)),
        Err(_) => Err(PrometheusError::Unreadable),
        Ok(Response::Success {
            is_partial: true, ..
        }) => Err(PrometheusError::Partial(
            "it is marked as partial".to_owned(),
        )),
        Ok(Response::Success { data, warnings, .. }) => {
            let mut warnings = warnings.into_iter().flatten();
            match warnings.find(|warning| !warning.starts_with(HINT_PREFIX)) {
                Some(warning) => Err(PrometheusError::Partial(warning)),
                None => data.values(),
            }
        }
    }
}

impl Data {
    fn values(self) -> Result<Vec<f64>, PrometheusError> {
        match self {
            Self::Scalar(sample) => Ok(vec![sample.number()?]),
            Self::Vector(series) => series.into_iter().map(Series::number).collect(),
            Self::Matrix(_) | Self::String(_) => Err(PrometheusError::NotANumber),
        }
    }
}

impl Series {
    fn number(self) -> Result<f64, PrometheusError> {
        self.value.ok_or(PrometheusError::Histogram)?.number()
    }
}

impl Sample {
    fn number(self) -> Result<f64, PrometheusError> {
        let Self(_time, text) = self;
        text.parse().map_err(|_| PrometheusError::Unreadable)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// An answer with one series of 0, and these fields in place of its own.
    fn read_with(status: u16, fields: Value) -> Result<Vec<f64>, String> {
        let data = json!({"resultType": "vector", "result": [{"value": [1, "0"]}]});
        let mut body = json!({"status": "success", "data": data});
        for (key, value) in fields.as_object().unwrap() {
            body[key] = value.clone();
        }
        let status = StatusCode::from_u16(status).unwrap();
        read(status, body.to_string().as_bytes()).map_err(|error| error.to_string())
    }

    #[test]
    fn hints_do_not_make_an_answer_partial() {
        let hint = "PromQL info: metric might not be a counter";
        for fields in [
            json!({"warnings": null, "isPartial": false}),
            json!({"warnings": [hint]}),
            json!({"infos": [hint]}),
        ] {
            assert_eq!(read_with(200, fields), Ok(vec![0.0]));
        }
    }

    #[test]
    fn an_answer_that_is_partial_or_no_number_is_none() {
        let data = |kind, result| json!({"data": {"resultType": kind, "result": result}});
        let mixed = json!([{"value": [1, "0"]}, {"histogram": [1, {"count": "1"}]}]);
        let table = [
            (
                200,
                json!({"warnings": ["PromQL info: a", "store is down"]}),
                "store is down",
            ),
            (
                200,
                json!({"warnings": ["PromQL warning: bucket label is missing"]}),
                "bucket label",
            ),
            (200, json!({"isPartial": true}), "marked as partial"),
            (206, json!({}), "206"),
            (401, json!({"status": 1}), "--prometheus-token-file"),
            (
                422,
                json!({"status": "error", "error": "too many samples"}),
                "too many samples",
            ),
            (200, data("vector", mixed), "histogram_quantile"),
            (200, data("matrix", json!([])), "instant vector"),
            (200, data("string", json!([1, "0"])), "instant vector"),
            (
                200,
                data("scalar", json!([1, "none"])),
                "not from Prometheus",
            ),
            (200, json!({"data": null}), "not from Prometheus"),
        ];
        for (status, fields, words) in table {
            let error = read_with(status, fields).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
