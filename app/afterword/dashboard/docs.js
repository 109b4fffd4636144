// The page at /docs. Without a validator, Swagger UI calls no other host.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#routes", deepLinking: true, validatorUrl: null });
