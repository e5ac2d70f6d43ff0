mod examples;
mod properties;

use configurator_api::Scalar;

fn key(dotted: &str) -> Vec<String> {
    dotted.split('.').map(str::to_owned).collect()
}

fn text(value: &str) -> Scalar {
    Scalar::Text(value.to_owned())
}
