//! The names behind symbols.

/// A C++ or Rust symbol as its source spells it, without parameters.
pub fn demangle(symbol: &str) -> String {
    let cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
    };
    // A name in no namespace is found even if its parameters' types are not understood.
    let plain = || {
        let rest = symbol.strip_prefix("_Z")?;
        let name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        name.get(..rest[..rest.len() - name.len()].parse().ok()?).map(str::to_owned)
    };
    match rustc_demangle::try_demangle(symbol) {
        Ok(name) => format!("{name:#}"),
        Err(_) if symbol.starts_with("_Z") => plain().or_else(cpp).unwrap_or(symbol.to_owned()),
        Err(_) => symbol.to_owned(),
    }
}
