//! The names behind symbols.

/// A C++ or Rust symbol as its source spells it, without parameters.
pub fn demangle(symbol: &str) -> String {
    let cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
    };
    // A name in no namespace is found even if its parameters' types are not understood. The flag
    // says whether template arguments follow.
    let plain = || {
        let rest = symbol.strip_prefix("_Z")?;
        let name = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let (name, after) = name.split_at_checked(rest[..rest.len() - name.len()].parse().ok()?)?;
        Some((name.to_owned(), after.starts_with('I')))
    };
    match rustc_demangle::try_demangle(symbol) {
        Ok(name) => format!("{name:#}"),
        Err(_) if symbol.starts_with("_Z") => match plain() {
            Some((name, true)) => cpp().unwrap_or(name),
            Some((name, false)) => name,
            None => cpp().unwrap_or(symbol.to_owned()),
        },
        Err(_) => symbol.to_owned(),
    }
}
